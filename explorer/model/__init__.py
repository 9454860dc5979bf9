"""Plain data that every layer shares: options, reports and errors."""
