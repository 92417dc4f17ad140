% A new folder on the path, with the given pairs of file name and content. It goes with `cleanup`.
function [folder, cleanup] = scratch_folder (varargin)
  folder = [tempname() " é"];
  mkdir (folder);
  for k = 1:2:numel (varargin)
    write_text (fullfile (folder, varargin{k}), varargin{k + 1});
  end
  addpath (folder);
  cleanup = onCleanup (@() remove (folder));
end

function remove (folder)
  rmpath (folder);
  confirm_recursive_rmdir (false, "local");
  rmdir (folder, "s");
end
