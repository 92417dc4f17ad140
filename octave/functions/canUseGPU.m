% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} canUseGPU ()
% Return false: Octave has no GPU arrays.  Programs that ask then take their other branch.
% @seealso{gpuDeviceCount}
% @end deftypefn

function tf = canUseGPU ()
  tf = false;
end
