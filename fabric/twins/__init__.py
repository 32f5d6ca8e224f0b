"""Twins of a site: its switches and servers in the lab, which itself knows no site."""
