"""Results for people and for other tools: tables, pictures and the HTML report."""
