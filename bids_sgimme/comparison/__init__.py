"""Do groups, conditions or scores differ in their networks? Arrays in, tables out."""
