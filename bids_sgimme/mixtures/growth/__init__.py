"""Growth mixtures: classes of people whose measure changes alike over time."""
