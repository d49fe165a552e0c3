"""What plant systems send: addresses and payloads, to the values of tags. No socket is opened here."""
