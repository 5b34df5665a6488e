package values

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Keys splits a path at the dots that no backslash escapes.
func Keys(path v1alpha1.ValuePath) []string {
	keys := strings.Split(strings.ReplaceAll(string(path), `\.`, "\x00"), ".")
	for i := range keys {
		keys[i] = strings.ReplaceAll(keys[i], "\x00", ".")
	}
	return keys
}

// escape writes one key as a part of a path.
func escape(key string) string { return strings.ReplaceAll(key, ".", `\.`) }

// At returns the value at a path, and whether there is one. It may be null.
func (v Values) At(path v1alpha1.ValuePath) (any, bool) { return v.at(Keys(path)) }

func (v Values) at(keys []string) (any, bool) {
	value, ok := v[keys[0]]
	if len(keys) == 1 {
		return value, ok
	}
	below, _ := value.(map[string]any)
	return Values(below).at(keys[1:])
}

// Leaves returns, sorted, the path of each value that is not a map with keys.
func (v Values) Leaves() (paths []v1alpha1.ValuePath) {
	for key, value := range v {
		path := v1alpha1.ValuePath(escape(key))
		below, _ := value.(map[string]any)
		if len(below) == 0 {
			paths = append(paths, path)
		}
		for _, rest := range Values(below).Leaves() {
			paths = append(paths, path+"."+rest)
		}
	}
	slices.Sort(paths)
	return paths
}

// Without returns the values less a path, and less any map that this empties.
func (v Values) Without(path v1alpha1.ValuePath) Values { return v.without(Keys(path)) }

func (v Values) without(keys []string) Values {
	if _, ok := v.at(keys); !ok {
		return v
	}
	rest := maps.Clone(v)
	delete(rest, keys[0])
	if below, ok := v[keys[0]].(map[string]any); ok && len(keys) > 1 {
		if left := Values(below).without(keys[1:]); len(left) > 0 {
			rest[keys[0]] = map[string]any(left)
		}
	}
	return rest
}

// Migrate renames and drops keys, in order. What is set under a new name already wins.
func Migrate(v Values, migrations []v1alpha1.ValueMigration) Values {
	for _, migration := range migrations {
		value, ok := v.at(Keys(migration.From))
		// A value that became a map of its own name has been migrated if it is a map.
		if _, isMap := value.(map[string]any); !ok || (isMap && strings.HasPrefix(string(migration.To), string(migration.From)+".")) {
			continue
		}
		v = v.Without(migration.From)
		if migration.To == "" {
			continue
		}
		v = Merge(only(migration.To, value), v)
	}
	return v
}

// only returns the tree that has one value, at a path.
func only(path v1alpha1.ValuePath, value any) Values {
	keys := Keys(path)
	for _, key := range slices.Backward(keys[1:]) {
		value = map[string]any{key: value}
	}
	return Values{keys[0]: value}
}

// Split returns the values at some paths, and the others. Merged, the two are the whole again.
func Split[P ~string](v Values, paths []P) (taken, rest Values) {
	rest = v
	for _, path := range paths {
		path := v1alpha1.ValuePath(path)
		if value, ok := v.At(path); ok {
			taken, rest = Merge(taken, only(path, value)), rest.Without(path)
		}
	}
	return taken, rest
}

var versionedKey = regexp.MustCompile(`^(image|tag|digest|source)$|(Image|Tag|Digest)$`)

// Versioned returns, sorted, the paths at which the values name a version:
// those given, or by default every image, tag, digest and source.
func Versioned(v Values, paths []v1alpha1.ValuePath) []v1alpha1.ValuePath {
	var found []v1alpha1.ValuePath
	for _, path := range paths {
		if value, _ := v.at(Keys(path)); value != nil && value != "" {
			found = append(found, path)
		}
	}
	if len(paths) == 0 {
		for key, value := range v {
			path := v1alpha1.ValuePath(escape(key))
			if below, ok := value.(map[string]any); ok {
				for _, rest := range Versioned(below, nil) {
					found = append(found, path+"."+rest)
				}
			} else if namesVersion(key, value) {
				found = append(found, path)
			}
		}
	}
	slices.Sort(found)
	return found
}

func namesVersion(key string, value any) bool {
	switch value := value.(type) {
	case string:
		return value != "" && versionedKey.MatchString(key)
	case int64, float64:
		return versionedKey.MatchString(key)
	default:
		// A switch such as useDigest names none, and a list holds the user's own containers.
		return false
	}
}
