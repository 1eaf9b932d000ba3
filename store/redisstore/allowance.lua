-- Applies one operation to each of KEYS. The arithmetic follows limiter/allowance.go, and op.go
-- packs the operations into ARGV[1]. Numbers travel packed, because Redis would round them.
-- Times are in microseconds, which a double holds exactly.

local LEAKY, FIXED, SLIDING = 1, 2, 3 -- a token bucket is 0
local TAKE, ADJUST, GIVE_BACK = 0, 1, 2
local OP, VALUE, VALUE_SIZE = '<BBdddddddddd', '<Bddddddd', 57
local SLOP, MOST_USED = 1e-9, 2e15
local MARGIN, LONGEST = 1e6, 3e15 -- a key outlives its use by a second, and lives at most 95 years
local floor, ceil, pack, unpack_from, call = math.floor, math.ceil, struct.pack, struct.unpack, redis.call

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

-- The allowance in hand, and the rule that it is kept under. A bucket's window is zero.
local kind, capacity, rate, window, used, before, at, expires

-- advance brings the allowance up to a time, and returns how much of it is taken.
local function advance(to)
  if window == 0 then
    used, at = used - (to - at) * rate / 1e6, to
    if used < 0 then used = 0 end
    return used
  end
  local passed = floor(to / window) - floor(at / window)
  if passed == 1 and kind == SLIDING then
    used, before = 0, unpack_from('<f', pack('<f', used)) -- the precision that Go keeps
  elseif passed ~= 0 then
    used, before = 0, 0
  end
  at = to
  return used + before * (window - to % window) / window
end

-- convert restates the allowance under a rule that began at a time. It hands nothing out.
local function convert(to_kind, to_capacity, to_rate, to_window, began)
  local taken = advance(math.max(at, began))
  if to_window ~= 0 and to_window == window then
    if to_kind == FIXED then used, before = taken, 0 end
  elseif taken == 0 or (to_kind == LEAKY and kind == LEAKY) then
    used, before = taken, 0
  else
    used, before = math.max(0, to_capacity - (capacity - taken)), 0
  end
  kind, capacity, rate, window = to_kind, to_capacity, to_rate, to_window
end

-- load is false for anything that this script could not have written, which is then replaced.
local function load(value)
  if not value or #value ~= VALUE_SIZE then return false end
  kind, capacity, rate, window, used, before, at, expires = unpack_from(VALUE, value)
  return kind <= SLIDING and (kind >= FIXED) == (window >= 1000) and math.min(capacity, rate, window, used, before, at) >= 0
    and capacity + rate + window + used + before + at + expires < 1e17
end

-- save never shortens a key's life: an agent on another setting may need it for longer.
local written, ttl, ttl_text = {}, nil, nil
local function save(key)
  local life
  if window == 0 then
    life = used * 1e6 / rate
  else
    life = window - now % window + (kind == SLIDING and window or 0)
  end
  if life > LONGEST then life = LONGEST end
  if now + life + MARGIN > expires then expires = now + life + MARGIN end
  local ms = ceil((expires - now) / 1000)
  if ms ~= ttl then ttl, ttl_text = ms, string.format('%d', ms) end
  written[key] = pack(VALUE, kind, capacity, rate, window, used, before, at, expires)
  call('SET', key, written[key], 'PX', ttl_text)
end

-- give_back returns leased tokens to the window, or the bucket's rule, that they came from.
local function give_back(amount, leased_at, same_rule, same_window)
  advance(now)
  local passed = same_window and floor(now / window) - floor(leased_at / window)
  if passed == 0 or (window == 0 and same_rule) then
    used = math.max(0, used - amount)
  elseif passed == 1 and kind == SLIDING then
    before = math.max(0, before - amount)
  else
    return false
  end
  return true
end

local values, ops, offset = call('MGET', unpack(KEYS)), ARGV[1], 1
local replies = {pack('<d', now)}
for i = 1, #KEYS do
  local key, granted = KEYS[i], 0
  local code, to_kind, to_capacity, to_rate, to_window, age, carried, keep, amount, room, extra, leased_at, next_offset =
    unpack_from(OP, ops, offset)
  offset = next_offset

  local found, changed = load(written[key] or values[i]), false
  if not found then
    kind, capacity, rate, window = to_kind, to_capacity, to_rate, to_window
    used, before, at, expires, changed = carried * capacity, 0, now, now + math.min(keep, LONGEST), keep > 0
  elseif at > now then -- the clock went back, as it can in a failover
    at, changed = now, true
  end
  local same_rule = kind == to_kind and capacity == to_capacity and rate == to_rate and window == to_window

  if code == GIVE_BACK then
    changed = found and give_back(amount, leased_at, same_rule, window ~= 0 and window == to_window)
    replies[i + 1] = pack('<ddd', 0, 0, 0)
  else
    if not same_rule then -- saved even on a refusal, or the key could expire too early for its new rule
      convert(to_kind, to_capacity, to_rate, to_window, now - age)
      changed = true
    end
    local taken = advance(now)
    if code == ADJUST then
      granted = math.min(math.max(amount, -used), MOST_USED - used)
    elseif code == TAKE and taken <= room + SLOP then
      granted = amount
      if extra > 0 then granted = amount + math.min(extra, floor(room + SLOP - taken)) end
    end
    replies[i + 1] = pack('<ddd', granted, used, before)
    used, changed = used + granted, changed or granted ~= 0
  end

  if changed or (found and call('PTTL', key) == -1) then save(key) end
end
return table.concat(replies)
