"""The HTML report: gathered as rows stream by, summed up as plain data, then put on one page."""
