"""Jobs, the plan, their stages and costs, and the report."""
