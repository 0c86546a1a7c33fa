"""`mr stream`: commands as mappers and reducers."""
