"""Enough BGP and OSPF to move traffic off a switch, or to fail to."""
