package settings

// WithLocale returns a copy with lc_collate set to collate and lc_ctype set to ctype.
func (v *Values) WithLocale(collate, ctype string) *Values {
	c := v.clone()
	c.assigned["lc_collate"] = collate
	c.assigned["lc_ctype"] = ctype
	return c
}
