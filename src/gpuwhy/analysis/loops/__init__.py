"""What repeats, and how long does each pass take?"""
