% -*- texinfo -*-
% @deftypefn {} {@var{n} =} gpuDeviceCount ()
% Return 0: Octave has no GPU arrays.  Programs that ask then take their other branch.
% @seealso{canUseGPU}
% @end deftypefn

function n = gpuDeviceCount (~)
  n = 0;
end
