"""Values as people and other systems write them, in a file's cells or a table's items."""
