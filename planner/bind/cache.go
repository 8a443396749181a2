package bind

import (
	"strings"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// maxCacheEntries limits the size of each map in a Cache. A full map is cleared.
const maxCacheEntries = 1 << 13

// Cache holds the parse trees of stored SQL, and the bound views of the current catalog version. It is safe for
// concurrent use. A nil Cache caches nothing.
type Cache struct {
	mu        sync.RWMutex
	parsed    map[parseKey]any
	databases map[catalog.OID]*databaseViewCache
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{parsed: map[parseKey]any{}, databases: map[catalog.OID]*databaseViewCache{}}
}

// parseKey identifies a parse tree. grammar distinguishes the ways in which one text can be parsed.
type parseKey struct {
	grammar, text string
	// function replaces text for a function body, which is resolved once per version of the function.
	function *catalog.Function
}

type databaseViewCache struct {
	catalog, cluster *catalog.Catalog
	views            map[viewKey]*boundView
}

func (v *databaseViewCache) isValidFor(env *Env) bool {
	return v != nil && v.catalog == env.Resolver.Catalog && v.cluster == env.Resolver.Cluster
}

// viewKey holds the session state that a bound view can depend on, through the names and literals in inlined functions.
type viewKey struct {
	view, user                                     catalog.OID
	disableInlining, disableVolatileReaderInlining bool
	disableSettingReaderInlining                   bool
	session                                        int
	searchPath, dateStyle                          string
	timeZone                                       string
}

func newViewKey(env *Env, view *catalog.Table) viewKey {
	key := viewKey{
		view: view.OID, user: env.Resolver.User, searchPath: strings.Join(env.Resolver.SearchPath, "\x00"),
		dateStyle: env.Types.DateStyle, timeZone: env.Types.Zone.String(), disableInlining: env.DisableInlining,
		disableVolatileReaderInlining: env.DisableVolatileReaderInlining,
		disableSettingReaderInlining:  env.DisableSettingReaderInlining,
	}
	if env.Resolver.TempSchema() != nil {
		key.session = env.Resolver.SessionID
	}
	return key
}

func (c *Cache) lookupView(env *Env, view *catalog.Table) *boundView {
	if c == nil {
		return nil
	}
	key := newViewKey(env, view)
	c.mu.RLock()
	defer c.mu.RUnlock()
	if db := c.databases[env.Resolver.Database]; db.isValidFor(env) {
		return db.views[key]
	}
	return nil
}

func (c *Cache) storeView(env *Env, view *catalog.Table, bound *boundView) {
	if c == nil {
		return
	}
	key := newViewKey(env, view)
	c.mu.Lock()
	defer c.mu.Unlock()
	db := c.databases[env.Resolver.Database]
	if !db.isValidFor(env) || len(db.views) >= maxCacheEntries {
		for oid := range c.databases {
			if env.Resolver.Cluster.FindDatabase(oid) == nil {
				delete(c.databases, oid)
			}
		}
		db = &databaseViewCache{env.Resolver.Catalog, env.Resolver.Cluster, map[viewKey]*boundView{}}
		c.databases[env.Resolver.Database] = db
	}
	db.views[key] = bound
}

func (c *Cache) parseExpr(text string) (*parser.Statement, error) {
	return parseCached(c, parseKey{grammar: "expression", text: text}, parser.ParseExpr)
}

func (c *Cache) parseQuery(text string) (*parser.Statement, error) {
	return parseCached(c, parseKey{grammar: "query", text: text}, parser.ParseSingleStatement)
}

// GetBody returns the resolved body of fn. If fn has no name, the body is a DO block.
func (c *Cache) GetBody(fn *catalog.Function) (*parser.Body, error) {
	key := parseKey{function: fn}
	if fn.Name == "" {
		key = parseKey{grammar: "block", text: fn.Body.Text}
	}
	return parseCached(c, key, func(string) (*parser.Body, error) { return parseBody(fn) })
}

func parseBody(fn *catalog.Function) (*parser.Body, error) {
	signature := parser.Signature{
		OID: uint32(fn.OID), Name: fn.Name, ResultName: fn.ResultName, ReturnsSet: fn.ReturnsSet,
		ReturnsVoid: fn.Result.Is(types.Void),
		Params: mapSlice(fn.Params, func(p catalog.Param) parser.Param {
			return parser.Param{Name: p.Name, Input: p.IsInput(), Output: p.IsOutput()}
		}),
	}
	if fn.StandardBody {
		return parser.ParseStandardBody(fn.Body.Text, signature)
	}
	return parser.ParseBody(fn.Language, fn.Body.Text, signature)
}

func parseCached[T any](c *Cache, key parseKey, parse func(string) (T, error)) (T, error) {
	if c == nil {
		return parse(key.text)
	}
	c.mu.RLock()
	tree, ok := c.parsed[key].(T)
	c.mu.RUnlock()
	if ok {
		return tree, nil
	}
	tree, err := parse(key.text)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.parsed) >= maxCacheEntries {
			clear(c.parsed)
		}
		c.parsed[key] = tree
	}
	return tree, err
}
