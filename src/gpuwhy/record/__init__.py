"""The host's side of recording. What runs beside the program is in gpuwhy_agent."""
