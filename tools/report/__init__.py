"""Results as one HTML page. Python works out the figures and tables; the page only draws them."""
