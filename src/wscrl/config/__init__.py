"""Settings only: frozen models, the presets' layers and the plug-ins' names."""
