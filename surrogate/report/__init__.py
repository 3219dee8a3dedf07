"""`report`: what each session did while nobody watched. It calls no model and no network."""
