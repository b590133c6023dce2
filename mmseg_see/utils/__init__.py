"""Plumbing shared by every layer; nothing here knows the method."""
