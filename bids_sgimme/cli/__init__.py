"""The two commands. Heavy libraries load only once the arguments are understood."""
