"""GLSL templates and their variant lists, a folder for each operator."""
