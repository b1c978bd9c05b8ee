"""Threads, time limits and progress."""
