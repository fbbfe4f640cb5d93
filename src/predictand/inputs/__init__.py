"""Labels, time and formulas to plain arrays, and back."""
