"""Score gpuwhy on real public captures whose facts are known."""
