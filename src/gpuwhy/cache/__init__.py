"""What gpuwhy keeps between commands. It can be deleted at any time."""
