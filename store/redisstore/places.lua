-- Records how many of one key's places an agent holds, and gives it more if the fleet has room.
-- The agent states its whole count, so a call can run twice, or not at all, and the next puts it right.
--
-- ARGV: the agent, the call's number, the places that it holds, how many milliseconds that stands,
-- and the cap of each request that wants another. The reply is the time in microseconds, and then
-- a byte for each request: 1 if it got a place.

local HOLDER, HOLDER_SIZE, CAP, CAP_SIZE = '<c12dI4d', 32, '<I4', 4 -- agent, number, places, expiry
local agent, number, held, life, caps = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4], ARGV[5]
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local expiry = now + life * 1000

local stored = redis.call('MGET', KEYS[1])[1] or '' -- GET would fail for ever on a key of another type
if #stored % HOLDER_SIZE ~= 0 then stored = '' end
local holders, others, overtaken = {}, 0, false
for at = 1, #stored, HOLDER_SIZE do
  local holder, last, places, expires = struct.unpack(HOLDER, stored, at)
  if holder == agent then
    overtaken = last > number -- this is a stray copy, which a slow connection kept
  elseif expires > now then
    -- An expiry is brought forward if the clock went back, as it can in a failover.
    holders[#holders + 1], others = struct.pack(HOLDER, holder, last, places, math.min(expires, expiry)), others + places
  end
end

local reply = {struct.pack('<d', now)}
for at = 1, #caps, CAP_SIZE do
  if not overtaken and others + held < struct.unpack(CAP, caps, at) then
    reply[#reply + 1], held = '\1', held + 1
  else
    reply[#reply + 1] = '\0'
  end
end

-- An agent that holds nothing is recorded too, so that its stray calls are known for what they are.
if not overtaken then
  holders[#holders + 1] = struct.pack(HOLDER, agent, number, held, expiry)
  redis.call('SET', KEYS[1], table.concat(holders), 'PX', life)
end
return table.concat(reply)
