% Programs look for a package named parallel before they call parcellfun. If there is none, parhive stands in.
function outputs = pkg (stock, count, varargin)
  outputs = [];
  if (isempty (varargin) || ~iscellstr (varargin))
    return
  end
  [action, is_parallel] = deal (varargin{1}, strcmp (varargin, "parallel"));
  lists_it = strcmp (action, "list") && count > 0 && (numel (varargin) == 1 || any (is_parallel));
  loads_it = any (strcmp (action, {"load", "unload"})) && any (is_parallel);
  stands_in = (lists_it || loads_it) && isempty (stock ("list", "parallel"));
  if (stands_in && lists_it)
    [outputs{1:count}] = stock (varargin{:});
    entry = stock ("list", "parhive");
    if (~isempty (entry))
      [entry{1}.name, entry{1}.version] = deal ("parallel", __parallel_package_version__ ());
      outputs{1}(end + 1) = entry(1);
    end
  elseif (stands_in)
    others = varargin(~is_parallel);
    if (~all (strncmp (others(2:end), "-", 1)))
      stock (others{:});
    end
    outputs = {};
  end
end
