"""What a command writes: terminal text, files and pages. It knows no stack."""
