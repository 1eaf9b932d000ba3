-- Applies one operation to each of KEYS, but for a last key that is the call's receipt, if ARGV[2]
-- gives the call's number and ARGV[3] the receipt's life.
-- The arithmetic follows internal/rate, and op.go packs the operations into ARGV[1].
-- Numbers travel packed, because Redis would round them. Times are in microseconds, which a double holds exactly.
--
-- The steps of the loop are not functions because Lua would build each closure on every call,
-- which takes a quarter of the time of a call with one key.

local LEAKY, FIXED, SLIDING, CALENDAR = 1, 2, 3, 4 -- a token bucket is 0
local TAKE, ADJUST, GIVE_BACK, PAY, REPEAT, READ = 0, 1, 2, 3, 4, 5
local OP, VALUE, VALUE_SIZE = '<BBBdddddddddd', '<Bddddddd', 57
local SLOP, MOST_USED = 1e-9, 2e15
local MARGIN, LONGEST = 1e6, 3e15 -- a key outlives its use by a second, and lives at most 95 years
local byte, pack, unpack_from, call = string.byte, struct.pack, struct.unpack, redis.call

-- advance brings an allowance from one time to another. It returns used and before, and how much
-- of the capacity is then taken. A bucket's window is zero. A calendar's ends when it is loaded.
local function advance(kind, rate, window, used, before, from, to)
  if window == 0 then
    used = used - (to - from) * rate / 1e6
    if used < 0 then used = 0 end
    return used, 0, used
  end
  if kind == CALENDAR then return used, 0, used end
  local passed = (to - to % window) - (from - from % window)
  if passed == window and kind == SLIDING then
    used, before = 0, struct.unpack('<f', struct.pack('<f', used)) -- the precision that Go keeps
  elseif passed ~= 0 then
    used, before = 0, 0
  end
  return used, before, used + before * (window - to % window) / window
end

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local values, ops, offset = call('MGET', unpack(KEYS)), ARGV[1], 1
local count, ttl, ttl_text = #KEYS, nil, nil

-- A call that has run before gets the same reply. One that a later call has overtaken is a stray copy.
local number = ARGV[2] and tonumber(ARGV[2])
if number then
  local receipt = values[count]
  count = count - 1
  if receipt and #receipt > 8 then
    local last = unpack_from('<d', receipt)
    if last == number then return string.sub(receipt, 9) end
    if last > number then return '' end
  end
end

local written = count > 1 and {} -- a key may come more than once
local code, to_kind, one_count, to_capacity, to_rate, to_window, age, carried, keep, amount, room, extra, used_at
local to_ends -- of a calendar's current window
local new_value, new_ttl, new_result -- what that operation made of a key that did not exist

for i = 1, count do
  if byte(ops, offset) == REPEAT then
    offset = offset + 1
  else
    code, to_kind, one_count, to_capacity, to_rate, to_window, age, carried, keep, amount, room, extra, used_at, offset =
      unpack_from(OP, ops, offset)
    new_value = nil
    if to_kind == CALENDAR then -- Lua knows no zones, so it is given two ends that should lie around now
      local later
      to_ends, later, offset = unpack_from('<dd', ops, offset)
      if now >= to_ends then to_ends = later end
      if now >= to_ends or to_ends - now > 1.5 * to_window then -- the clock has leapt, and the reply will say so
        to_ends = now + to_window - (now - to_ends) % to_window
      end
    end
  end
  local key = KEYS[i]
  local value = written and written[key] or values[i]
  if new_value and not value then
    call('SET', key, new_value, 'PX', new_ttl)
    values[i], written[key] = new_result, new_value
  else
    -- Load the allowance, and the rule that it is kept under. What this script could not have written is replaced.
    local found, changed, granted, is_new = false, false, 0, not value
    local kind, capacity, rate, window, used, before, at, expires, taken, ends
    if value and #value == VALUE_SIZE then
      kind, capacity, rate, window, used, before, at, expires = unpack_from(VALUE, value)
      found = kind <= CALENDAR and (kind >= FIXED) == (window >= 1000) and rate > 0
        and math.min(capacity, window, used, before, at) >= 0 and capacity + rate + window + used + before + at + expires < 1e17
    end
    if not found then
      kind, capacity, rate, window = to_kind, to_capacity, to_rate, to_window
      used, before, at, expires, changed = carried * capacity, 0, now, now + (keep < LONGEST and keep or LONGEST), keep > 0
    elseif at > now then -- the clock went back, as it can in a failover
      at, changed = now, true
    end
    local last_rate = rate

    -- A calendar's count is stored with its window's end. Ends that are close are one window, in two zones.
    if kind == CALENDAR then
      ends, before = found and before or to_ends, 0
      if to_kind ~= CALENDAR or to_window ~= window then
        if now >= ends then used = 0 end
      elseif ends ~= to_ends then
        if to_ends - ends > window / 2 then used = 0 end
        ends, changed = to_ends, true
      end
    end

    -- Restate it under a new rule, from when that began, handing nothing out. This is saved even
    -- on a refusal, or the key could expire too early.
    local same_rule = kind == to_kind and capacity == to_capacity and rate == to_rate and window == to_window
    local keeps_used = one_count == 1 and window == 0 and to_window == 0
    if same_rule or code == GIVE_BACK or code == PAY then -- it stays under the rule that it has
    elseif keeps_used then -- but a bucket that owes more than the new one holds goes on draining at its own rate
      used, at = advance(kind, rate, 0, used, 0, at, now), now
      if used <= to_capacity or to_rate >= rate then kind, capacity, rate, changed = to_kind, to_capacity, to_rate, true end
    else
      local began = math.max(at, now - age)
      used, before, taken = advance(kind, rate, window, used, before, at, began)
      if to_window ~= 0 and to_window == window then
        if to_kind ~= SLIDING then used, before = taken, 0 end
      elseif taken == 0 or (to_kind == LEAKY and kind == LEAKY) or (to_kind == CALENDAR and to_capacity > capacity) then
        used, before = taken, 0
      else
        used, before = math.max(0, to_capacity - (capacity - taken)), 0
      end
      kind, capacity, rate, window, ends, at, changed = to_kind, to_capacity, to_rate, to_window, to_ends, began, true
    end

    -- Apply the operation.
    used, before, taken = advance(kind, rate, window, used, before, at, now)
    local passed -- from the window that held used_at to this one. For a calendar, used_at is that window's end.
    if code >= GIVE_BACK and window ~= 0 then
      passed = (now - now % window) - (used_at - used_at % window)
      if kind == CALENDAR then passed = ends - used_at > window / 2 and window or 0 end
    end
    if code == TAKE then
      if taken <= room + SLOP then
        granted = extra > 0 and amount + math.min(extra, math.floor(room + SLOP - taken)) or amount
      end
    elseif code == ADJUST then
      granted = math.min(math.max(amount, -used), MOST_USED - used)
    elseif code == PAY then -- a debt counts for as long as it would have, had it been charged at used_at
      local earlier = 0
      if window == 0 then
        if (now - used_at) * rate / 1e6 <= math.max(capacity, amount) then granted = amount end
      elseif passed <= 0 then
        granted, earlier = amount, extra
      elseif passed == window then
        earlier = amount
      end
      granted = math.min(granted, MOST_USED - used)
      if kind == SLIDING and earlier > 0 then before, changed = math.min(before + earlier, MOST_USED), true end
    elseif code == GIVE_BACK and found and window == to_window then -- only to the window, or the count, that it came from
      if passed == 0 or (window == 0 and (same_rule or keeps_used)) then
        granted = -math.min(amount, used)
      elseif passed == window and kind == SLIDING then
        before, changed = math.max(0, before - amount), true
      end
    end
    values[i] = pack('<ddddd', now, granted, used, before, last_rate) -- the result takes the value's place
    used = used + granted

    -- Save it. A key's life is never shortened: an agent on another setting may need it for longer.
    if code ~= READ and (changed or granted ~= 0 or (found and call('PTTL', key) == -1)) then
      local life = window == 0 and used * 1e6 / rate or window - now % window + (kind == SLIDING and window or 0)
      if kind == CALENDAR then life, before = math.max(0, ends - now), ends end
      local needed = now + (life < LONGEST and life or LONGEST) + MARGIN
      if needed > expires then expires = needed end
      local ms = (expires - now) / 1000 + 1
      if ms ~= ttl then ttl, ttl_text = ms, string.format('%d', ms) end
      value = pack(VALUE, kind, capacity, rate, window, used, before, now, expires)
      call('SET', key, value, 'PX', ttl_text)
      if written then written[key] = value end
      if is_new then new_value, new_ttl, new_result = value, ttl_text, values[i] end
    end
  end
end

local reply = count == 1 and values[1] or table.concat(values, '', 1, count)
if number and ttl then -- something was saved
  call('SET', KEYS[count + 1], pack('<d', number) .. reply, 'PX', ARGV[3])
end
return reply
