"""Score reports on public captures that were labelled before gpuwhy saw them."""
