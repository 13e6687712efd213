"""Minimisers. They see callables only and return one `Result`."""
