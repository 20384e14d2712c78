package fleet

// AddNamespaceRule notes a ResourceQuota or a LimitRange that bears on the new pods of a namespace, and is not evaluated.
// One rule is enough for the verdict, so a namespace keeps only its last.
func (f *Fleet) AddNamespaceRule(namespace, rule string) {
	f.edit(func() { f.namespaceRules.Set(namespace, rule) })
}

// NamespaceRule returns what AddNamespaceRule noted for a namespace, if anything.
func (v View) NamespaceRule(namespace string) string {
	rule, _ := v.namespaceRules.Get(namespace)
	return rule
}
