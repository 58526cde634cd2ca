"""The jobs that users ask for, one file each. They return results and print nothing."""
