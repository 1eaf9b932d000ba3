// Package ends has the rules for permits whose ends come over a network, and so may come late or never.
// It reads no clock. The agent program and the simulator both follow it.
//
// # Expiry
//
// A permit whose end is lost would hold its place for good, so it expires, with no latency sample.
// That must be soon: at 1,000 requests a second, 1% of ends lost hold ten places for each second of it.
// But it must not be sooner than requests really finish, or a slow service would never be measured.
// So a permit lasts a few targets, or twice what the slowest 1% have lately taken if that is more.
// An end that comes late still teaches that.
//
// # Doubt
//
// Even a few targets are too long for the guard, whose probes cap a small service at one or two places.
// So a permit that is out for longer than the slowest 1% take may be doubted: its end is most likely lost,
// or waits on a slow client. It is paused, which gives up its place under the guard, but it still gives a
// latency if it ends before it expires.
//
// Such a request may instead be stuck in the service, and to doubt all of those would feed their queue. So
// doubts are earned: one by every twenty ends, and more while permits expire or their ends show slow clients.
//
// # Silence
//
// With no ends at all, expiry alone would pass one capful of requests in each lifetime. So when
// permits expire, and those that took their places expire too, with no end heard meanwhile, the Watch
// is silent: requests are then to be decided by the rate alone. They still get permits, which hold no
// place, and the first end that arrives breaks the silence.
//
// A service that hangs sends no ends either, and should keep its guard. A gateway can tell the two
// apart, since it also reports the end of a request that it refused. So when ends are overdue, some
// refusals carry a permit, called an echo.
package ends
