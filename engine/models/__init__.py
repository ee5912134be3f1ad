"""Which models suit this computer, and getting them onto its disk."""
