"""Put each command's result together: facts from `analysis`, findings from the rules, words from `render`."""
