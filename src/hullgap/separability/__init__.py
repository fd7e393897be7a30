"""The questions: distance, verdict, critical nu, least degree, suspects, infinite sets."""
