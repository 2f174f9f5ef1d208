"""Each module defines RULE. `catalogue` finds them."""
