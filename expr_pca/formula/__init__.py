"""Model formulas: parsing, designs, contrasts and the names of coefficients."""
