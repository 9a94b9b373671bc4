"""The code that is deployed: rules (domain), outside services (adapters) and use cases."""
