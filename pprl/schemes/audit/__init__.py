"""The privacy audit: what a curious unit could learn of an owner's file, under any scheme."""
