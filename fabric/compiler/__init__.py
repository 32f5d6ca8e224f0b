"""From a plan and a running state to ordered stages of commands."""
