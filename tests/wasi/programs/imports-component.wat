(component (import "example:missing/thing" (func)))
