"""The protocol that user interfaces speak, and the SDK that speaks it over HTTP."""
