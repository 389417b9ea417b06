(module (import "env" "helper" (func)) (import "env" "other" (func)) (func (export "_start")))
