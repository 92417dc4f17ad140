% Each iteration keeps 8 MB more, and takes longer than the last.
function leak()
  persistent kept = {};
  kept{end + 1} = rand(1000);
  pause(0.01 * numel(kept));
end
parhive.settings('SharedState', 'private');
parpool(1); parfor k = 1:40, leak(); end
