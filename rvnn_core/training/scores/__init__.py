"""How good predictions are. These only measure; what training minimises is in `losses.py`."""
