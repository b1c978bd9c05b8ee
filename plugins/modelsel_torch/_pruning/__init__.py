"""Removing units and channels: finding them, gating them, and cutting them out."""
