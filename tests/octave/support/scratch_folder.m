## A new folder on the path, with the given pairs of file name and content. It goes with `cleanup`.
function [folder, cleanup] = scratch_folder (varargin)
  folder = [tempname() " é"];
  mkdir (folder);
  for k = 1:2:numel (varargin)
    write_text (fullfile (folder, varargin{k}), varargin{k + 1});
  endfor
  addpath (folder);
  cleanup = onCleanup (@() remove (folder));
endfunction

function remove (folder)
  rmpath (folder);
  confirm_recursive_rmdir (false, "local");
  rmdir (folder, "s");
endfunction
