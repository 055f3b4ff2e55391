"""Other tools' objects and files, in and out. Each SDK is imported when first needed."""
