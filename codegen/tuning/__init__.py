"""The tuning database: what it holds, its file, and looking a case up in it."""
