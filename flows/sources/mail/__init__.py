"""The parts of the mail reader: files, messages, senders and their own words."""
