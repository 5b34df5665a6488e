package calendar

import "time"

// A wall time is what a clock shows, held as that time in UTC. Recurrences are
// worked out in wall time, in which every day has 24 hours.

const day = 24 * time.Hour

func wallOf(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instants returns when a zone's clocks show a wall time: twice in the hour
// that is repeated, and never in the one that is skipped.
func instants(wall time.Time, zone *time.Location) []time.Time {
	var found []time.Time
	for _, side := range []time.Duration{-day, day} {
		t := atOffsetOf(wall, wall.Add(side), zone)
		if wallOf(t, zone).Equal(wall) && (len(found) == 0 || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	return found
}

// instantOf follows RFC 5545 for a date and time: a repeated one is its first
// occurrence, and a skipped one is read with the offset from before the jump.
func instantOf(wall time.Time, zone *time.Location) time.Time {
	if found := instants(wall, zone); len(found) > 0 {
		return found[0]
	}
	return atOffsetOf(wall, wall.Add(-day), zone)
}

func atOffsetOf(wall, when time.Time, zone *time.Location) time.Time {
	_, offset := when.In(zone).Zone()
	return wall.Add(-time.Duration(offset) * time.Second)
}
