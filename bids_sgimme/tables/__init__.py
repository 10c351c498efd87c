"""Tables as people save them. ``grid`` splits a file into cells; the others give them meaning."""
