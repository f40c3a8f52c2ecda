"""The read-only site of `onceql ui`. Python makes JSON documents, and `static/` draws them."""
